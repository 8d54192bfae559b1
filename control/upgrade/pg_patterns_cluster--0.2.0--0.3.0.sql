\echo Use "ALTER EXTENSION pg_patterns_cluster UPDATE" to load this file. \quit
