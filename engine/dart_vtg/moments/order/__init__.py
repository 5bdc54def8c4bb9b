"""Queries that state an order, such as "the cat after the rocket"."""
