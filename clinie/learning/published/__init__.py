"""The published record classification method (Pinto 2019), with each step configurable."""
