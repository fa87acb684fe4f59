"""Reading a home for people: summaries, explanations, reports and exports."""
