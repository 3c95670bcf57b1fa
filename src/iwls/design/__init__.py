"""What is learned from data, and the encoded blocks with their three products."""
