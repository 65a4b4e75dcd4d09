"""Human review: queues, ranking, the web server and its page."""
