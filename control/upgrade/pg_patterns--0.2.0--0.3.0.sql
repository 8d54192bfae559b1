\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit
