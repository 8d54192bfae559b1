\echo Use "ALTER EXTENSION pg_patterns_vector UPDATE" to load this file. \quit

-- <~> made pgvector's operator of that name ambiguous. No command renames an operator, and dropping
-- it would drop the indexes. Operator classes and views refer to it by its OID, which stays.
UPDATE pg_catalog.pg_operator SET oprname = '<~~>'
WHERE oid IN ('<~>(vector, bytea)'::pg_catalog.regoperator::pg_catalog.oid,
              '<~>(halfvec, bytea)'::pg_catalog.regoperator::pg_catalog.oid);
