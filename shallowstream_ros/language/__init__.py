"""Words to a plan, and facts to sentences. It knows no memory."""
