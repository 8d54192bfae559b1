-- Running query_expr on the coordinator, and packing its rows for the shards.

-- Runs a query that gives one text[], under the caller's search_path. Only PREPARE gives each
-- parameter the type that its context implies.
CREATE FUNCTION patterns_cluster.run_as_caller(query text, params text[], caller_path text)
RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  name CONSTANT text := quote_ident('patterns_cluster ' || gen_random_uuid());
  literals CONSTANT text[] := ARRAY(SELECT quote_nullable(param) FROM unnest(params) AS param);
  types text[] := array_fill('pg_catalog.unknown'::text, ARRAY[cardinality(literals)]);
  execution CONSTANT text :=
    concat('EXECUTE ', name, '(' || nullif(array_to_string(literals, ', '), '') || ')');
  preparation text;
  unused int;
  result text[];
BEGIN
  LOOP
    preparation := concat('PREPARE ', name, '(' || nullif(array_to_string(types, ', '), '') || ')',
                          ' AS ', query);
    BEGIN
      PERFORM set_config('search_path', caller_path, true);
      EXECUTE preparation;
      EXECUTE execution INTO result;
      EXECUTE pg_catalog.concat('DEALLOCATE ', name);
      RETURN result;
    EXCEPTION WHEN OTHERS OR query_canceled THEN
      IF EXISTS (SELECT FROM pg_prepared_statements AS p WHERE statement = preparation) THEN
        EXECUTE 'DEALLOCATE ' || name;
        RAISE;
      END IF;
      -- A parameter that the query does not use needs a type all the same.
      unused := CASE SQLSTATE WHEN '42P18' THEN substring(SQLERRM FROM '\$(\d+)') END;
      IF types[unused] IS DISTINCT FROM 'pg_catalog.unknown' THEN
        RAISE;
      END IF;
      types[unused] := 'pg_catalog.text';
    END;
  END LOOP;
END $$;

-- Has patternMatch check the expression's form and columns; without a pattern it reads nothing.
CREATE FUNCTION patterns_cluster.check_query(
  query_expr text, params text[], caller_path text, takes_nominals boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET pg_patterns.device = cpu AS $$
DECLARE
  call CONSTANT text := format('SELECT FROM %s.patternMatch($1, NULL, params => $2)',
    (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_patterns'));
  hint text;
BEGIN
  PERFORM set_config('search_path', caller_path, true);
  EXECUTE call USING query_expr, params;
EXCEPTION WHEN null_value_not_allowed OR invalid_parameter_value OR datatype_mismatch THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  IF SQLERRM !~ 'table_expr' THEN
    RAISE;
  ELSIF NOT (takes_nominals AND SQLSTATE = '42804' AND SQLERRM ~ '^column (?!1 )') THEN
    RAISE USING
      ERRCODE = SQLSTATE, HINT = hint,
      MESSAGE = regexp_replace(SQLERRM, 'table_expr', 'query_expr');
  END IF;
END $$;

-- Makes a subquery of a checked table expression, and names its columns. The parser is the judge of
-- whether it is a name, and of which semicolons end it and are not part of a string or a comment.
CREATE FUNCTION patterns_cluster.as_subquery(
  expression text, params text[], caller_path text, OUT subquery text, OUT names text[])
LANGUAGE plpgsql AS $$
DECLARE
  opening text;
BEGIN
  expression := ltrim(expression, E'; \t\r\n');
  LOOP
    FOREACH opening IN ARRAY ARRAY['(', '(TABLE '] LOOP
      subquery := opening || expression || E'\n)';
      BEGIN
        names := patterns_cluster.run_as_caller(format(
          'SELECT ARRAY(SELECT pg_catalog.json_object_keys(pg_catalog.row_to_json(nulls.*)))
           FROM (SELECT none_of.* FROM (SELECT) AS one
                 LEFT JOIN (SELECT * FROM %s AS given LIMIT 0) AS none_of ON true) AS nulls',
          subquery), params, caller_path);
        RETURN;
      EXCEPTION WHEN syntax_error THEN
        IF opening <> '(' AND strpos(expression, ';') = 0 THEN
          RAISE;
        END IF;
      END;
    END LOOP;
    expression := regexp_replace(expression, ';[^;]*$', '');
  END LOOP;
END $$;

-- A type that means the same to knn_join and, but for an enum, exists on every shard.
CREATE FUNCTION patterns_cluster.portable_type(type oid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN typname IN ('vector', 'halfvec') THEN 'real[]'
    WHEN typcategory = 'S' THEN 'pg_catalog.text'
    WHEN typcategory = 'A' THEN patterns_cluster.portable_type(typelem) || '[]'
    ELSE format('%s.%I', typnamespace::regnamespace, typname) END
  FROM pg_catalog.pg_type WHERE oid = patterns_cluster.base_type(type)
$$;

-- Gives each row of query_expr as the text of a text[], and the select list that turns such an
-- array, named `fields`, back into the row.
CREATE FUNCTION patterns_cluster.read_queries(
  query_expr text, params text[], caller_path text, OUT queries text[], OUT select_list text)
LANGUAGE plpgsql AS $$
DECLARE
  given CONSTANT record := patterns_cluster.as_subquery(query_expr, params, caller_path);
  aliases text;
  packing text;
  types text[];
BEGIN
  SELECT string_agg('c' || place, ', '),
         string_agg(format('pg_catalog.pg_typeof(c%s)::pg_catalog.oid::varchar', place), ', ')
  INTO aliases, packing FROM generate_subscripts(given.names, 1) AS place;
  types := patterns_cluster.run_as_caller(format(
    'SELECT ARRAY[%s] FROM (SELECT) AS one
     LEFT JOIN (SELECT * FROM %s AS given LIMIT 0) AS none_of (%s) ON true',
    packing, given.subquery, aliases), params, caller_path);

  SELECT string_agg(format('c%s::%s::pg_catalog.text', place, type), ', '),
         string_agg(format('fields[%s]::%s AS %I', place, type, name), ', ')
  INTO packing, select_list
  FROM unnest(given.names, types) WITH ORDINALITY AS feature (name, type_id, place),
       patterns_cluster.portable_type(type_id::oid) AS type;
  queries := patterns_cluster.run_as_caller(format(
    'SELECT ARRAY(SELECT ARRAY[%s]::pg_catalog.text FROM %s AS given (%s))',
    packing, given.subquery, aliases), params, caller_path);
END $$;

