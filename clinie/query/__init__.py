"""Answers for records: query expressions, the answer resolver and output rows."""
