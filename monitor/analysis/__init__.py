"""What reporters conclude beyond scores: alarms, experiments, worst queries and findings."""
