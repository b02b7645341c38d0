import { DataTypes, Sequelize } from 'sequelize';
import { blogOn } from '../blogs/sequelize.js';

export function open({ dialect, url, replicaUrl }) {
  const notesOf = (orm) =>
    orm.define('note', { text: DataTypes.STRING }, { tableName: 'notes', timestamps: false });
  const sequelize = new Sequelize(url, { logging: false });
  const replication = { write: addressOf(url), read: [addressOf(replicaUrl)] };
  const Note = notesOf(sequelize);
  const ReplicatedNote = notesOf(new Sequelize({ dialect, replication, logging: false }));
  return {
    forRoot: { url },
    row: (id) => Note.findByPk(id),
    find: async (id, transaction) => (await Note.findByPk(id, { transaction })).text,
    findOnReplica: async (id) => (await ReplicatedNote.findByPk(id)).text,
    write: (id, text, transaction) => Note.update({ text }, { where: { id }, transaction }),
    transaction: (work) => sequelize.transaction(work),
    query: (sql) => sequelize.query(sql),
    blog: blogOn(sequelize),
  };
}

function addressOf(url) {
  const { hostname, port, username, pathname } = new URL(url);
  return { host: hostname, port: Number(port), username, database: pathname.slice(1) };
}
