"""The service: decides when to run the suite, and watches the board in between."""
