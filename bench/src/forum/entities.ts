import {
  Column,
  Entity,
  Index,
  JoinTable,
  ManyToMany,
  ManyToOne,
  OneToMany,
  PrimaryGeneratedColumn,
  type Relation,
} from 'typeorm';

@Entity('users')
export class User {
  @PrimaryGeneratedColumn() id!: number;
  @Column({ unique: true }) name!: string;
  @Column('text', { select: false }) about!: string;
  /** Every vote changes it. Only the user's own page shows it. */
  @Column({ select: false }) karma!: number;
  @Column({ name: 'joined_at' }) joinedAt!: Date;
}

@Entity('tags')
export class Tag {
  @PrimaryGeneratedColumn() id!: number;
  @Column({ unique: true }) name!: string;
}

@Entity('stories')
export class Story {
  @PrimaryGeneratedColumn() id!: number;
  @Column() title!: string;
  @Column() url!: string;
  @Column() score!: number;
  /** Orders the front page. Newer stories begin higher, and a vote raises it. */
  @Index() @Column() hotness!: number;
  @Column({ name: 'comment_count' }) commentCount!: number;
  @Column({ name: 'created_at' }) createdAt!: Date;
  @Index() @Column() authorId!: number;
  @ManyToOne(() => User) author!: Relation<User>;
  @OneToMany(() => Comment, (comment) => comment.story) comments!: Relation<Comment>[];
  @ManyToMany(() => Tag) @JoinTable({ name: 'story_tags' }) tags!: Relation<Tag>[];
}

@Entity('comments')
export class Comment {
  @PrimaryGeneratedColumn() id!: number;
  @Column('text') body!: string;
  @Column() score!: number;
  @Column({ name: 'created_at' }) createdAt!: Date;
  @Index() @Column() authorId!: number;
  @ManyToOne(() => User) author!: Relation<User>;
  @Index() @Column() storyId!: number;
  @ManyToOne(() => Story, (story) => story.comments) story!: Relation<Story>;
}

@Entity('votes')
export class Vote {
  @PrimaryGeneratedColumn() id!: number;
  @Column() voterId!: number;
  @Column() storyId!: number;
  @Column('int', { nullable: true }) commentId!: number | null;
}

export const entities = [User, Tag, Story, Comment, Vote];
