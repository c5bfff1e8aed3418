"""Finds the flaws of a log before it is analysed: repairs what is certain, leaves out the rest."""
