"""The default matcher. Evidence proposes candidate places, and a network scores them. Start at `ranking.py`."""
