"""OpenTelemetry traces: one for each transaction, with a span for each attempt."""
