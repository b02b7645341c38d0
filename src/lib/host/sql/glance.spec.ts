import { isPlainSelect } from './glance.js';

it.each([
  'SELECT `a`.`id` FROM `a` WHERE ((`a`.`id` IN (?, ?))) AND (x = 1) LIMIT 1',
  'select count(*), row_number() over(order by "x") from "a";\n',
  '/* who */ -- why\nSELECT 1 FROM (\n  SELECT 1 FROM a\n) x',
])('knows that %j is plain', (sql) => {
  expect(isPlainSelect(sql)).toBe(true);
});

it.each([
  'UPDATE a SET x = 1',
  'SELECT 1; DELETE FROM a',
  'SELECT * INTO b FROM a',
  'SELECT 1 FROM a FOR UPDATE',
  'SELECT 1 FROM a LOCK IN SHARE MODE',
  'SELECT NEXT VALUE FOR s',
  'SELECT @n := 1',
  'SELECT pay(1)',
  'SELECT pay\n(1)',
  'SELECT "count"(1)',
  'SELECT discount(1)',
  'SELECT écount(1)',
  'SELECT filter(1)',
  'SELECT app . count(1)',
  // A comment between a name and its parenthesis, or its schema.
  'SELECT pay/**/(1)',
  'SELECT pay -- and\n(1)',
  'SELECT pay #,\n(1)',
  'SELECT app./**/count(1)',
  'SELECT app. -- x\ncount(1)',
  'SELECT app./*!50000 count(1) */',
  // PostgreSQL nests comments, and ends one at a carriage return.
  '/* /* */ SELECT */ DELETE FROM a',
  '-- x\rDELETE FROM a WHERE id IN (\nSELECT 1)',
  '/*! DELETE FROM a WHERE EXISTS ( */ SELECT 1 /*! ) */',
])('leaves %j to the parser', (sql) => {
  expect(isPlainSelect(sql)).toBe(false);
});
