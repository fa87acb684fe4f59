"""Ordered steps that bring each stored file to today's format, when its home is opened.

A step is one transaction or one rename, with the new version's stamp inside it, so a kill leaves a whole file of one
format or the other. The two released files need no steps: they are built again from the ledger.
"""
