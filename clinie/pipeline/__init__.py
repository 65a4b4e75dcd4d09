"""Operations across stages: init, run, status, verify and forget."""
