def pytest_addoption(parser):
    parser.addoption(
        "--switch",
        choices=["embedded", "bmv2"],
        default="embedded",
        help="the target that packet-level and controller tests run on",
    )
