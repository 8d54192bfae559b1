\echo Use "ALTER EXTENSION pg_patterns_vector UPDATE" to load this file. \quit
