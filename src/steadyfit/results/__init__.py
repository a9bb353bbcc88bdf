"""The fit as users see it: tables, summaries, plots, reports and saved files."""
