"""Audits of a cleaned project: residual identifiers, a leak rate estimate and corpus statistics."""
