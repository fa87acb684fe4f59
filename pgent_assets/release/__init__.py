"""Everything that spends privacy budget: the accountant, and one file for each kind of release."""
