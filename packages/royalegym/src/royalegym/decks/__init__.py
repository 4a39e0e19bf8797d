"""Random deck sampling, and detection of optional deck features such as heroes and evolutions."""
