"""Where records come from: Kafka, OpenSearch, the HTTP inbox, files and search engines."""
