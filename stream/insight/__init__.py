"""The commands and pages that show why: profile, explain, search, measures and the report."""
