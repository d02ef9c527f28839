"""What a toolkit is: its layouts, the names of its parts, their versions, and where to find them."""
