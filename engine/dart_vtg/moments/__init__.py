"""From a curve to ranked moments."""
