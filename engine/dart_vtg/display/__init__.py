"""Thumbnails, curves and notebook output."""
