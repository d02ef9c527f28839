"""What cudashim reads from and keeps on the machine: recorded looks, the cache and private directories."""
