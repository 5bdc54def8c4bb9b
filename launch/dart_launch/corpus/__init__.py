"""Grounds a manifest, on Ray unless it is small: resumable, with each row exactly once."""

from dart_launch.corpus.job import ground_corpus
from dart_launch.corpus.options import JobOptions
from dart_launch.corpus.summary import JobObserver, Summary

__all__ = ["JobObserver", "JobOptions", "Summary", "ground_corpus"]
