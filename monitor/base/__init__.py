"""What every stage uses: errors, time, hashing, compiled kernels and stored bytes."""
