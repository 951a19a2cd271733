"""The reference backend, which runs any torch model. Nothing outside this package imports torch."""
