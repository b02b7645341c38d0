-- The image gives the account its own database. Following the binlog takes these two as well.
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'breakwater'@'%';
