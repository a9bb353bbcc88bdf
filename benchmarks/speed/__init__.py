"""Times beside the peers, at equal accuracy."""
