import {
  AddChangeLog1798300000000,
  CreateBreakwaterPostgresTables1798500000000,
  CreateBreakwaterTables1766620800000,
} from 'nestjs-breakwater-core';
import {
  Column,
  DataSource,
  Entity,
  type MigrationInterface,
  PrimaryColumn,
  type QueryRunner,
} from 'typeorm';

@Entity('notes')
export class Note {
  @PrimaryColumn()
  id!: number;

  @Column()
  topic!: string;

  @Column()
  title!: string;
}

@Entity('topics')
export class Topic {
  @PrimaryColumn()
  name!: string;
}

class CreateNotes1700000000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('CREATE TABLE topics (name VARCHAR(20) PRIMARY KEY)');
    await runner.query(
      'CREATE TABLE notes (id INT PRIMARY KEY, topic VARCHAR(20) NOT NULL, title VARCHAR(99) NOT NULL)',
    );
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE notes, topics');
  }
}

const url = process.env.DATABASE_URL!;
const common = { url, entities: [Note, Topic], migrationsRun: true };

export const dataSource = url.startsWith('postgres')
  ? new DataSource({
      ...common,
      type: 'postgres',
      migrations: [CreateNotes1700000000000, CreateBreakwaterPostgresTables1798500000000],
    })
  : new DataSource({
      ...common,
      type: 'mysql',
      migrations: [
        CreateNotes1700000000000,
        CreateBreakwaterTables1766620800000,
        AddChangeLog1798300000000,
      ],
    });
