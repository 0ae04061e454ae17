"""TypeScript and JavaScript source. One grammar reads both."""
