"""What cudashim reads from and keeps on the machine."""
