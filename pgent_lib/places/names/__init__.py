"""Finds a gazetteer's names in text: sites -> words -> index -> mentions -> traits. `atlas` joins the steps."""
