"""`edge tune`: make the variants that a model lacks, race them, and hand over the winner."""
