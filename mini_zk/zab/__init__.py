"""ZAB: electing a leader, catching up with it, and agreeing on an order of transactions."""
