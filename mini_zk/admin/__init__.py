"""Monitoring: four-letter words, the AdminServer and Prometheus metrics."""
