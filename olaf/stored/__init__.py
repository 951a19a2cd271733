"""What a run keeps on disk, and what is done with it afterwards."""
