"""Fetching free data: SEC filings and Yahoo Finance prices."""
