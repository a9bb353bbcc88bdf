"""What a fit works on: its options, its rows made ready to solve, and what a method learns from them."""
