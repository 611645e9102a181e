"""Sends each chat request to the cheapest model that is good enough."""
