from bench.speech import library
from dart_vtg import Settings


def test_the_library_benchmark_finds_each_planted_quotation():
    assert library.measure(Settings(), hours=7)["planted quotations ranked first"] == "7 of 7"
