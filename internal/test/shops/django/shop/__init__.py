"""A small shop on stock Django. It knows nothing of a proxy but X-Forwarded-Proto, and drops no repeated order."""
