"""Plain tables to what was known each month: items, market cap, universe and labels."""
