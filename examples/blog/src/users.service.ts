import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { User } from './entities';
import { orNotFound } from './input';

type Profile = Pick<User, 'name' | 'bio'>;

@Injectable()
export class UsersService {
  constructor(@InjectRepository(User) private readonly users: Repository<User>) {}

  register(profile: Profile): Promise<User> {
    return this.users.save(profile);
  }

  async edit(id: number, profile: Profile): Promise<User> {
    const user = await orNotFound(this.users.findOneBy({ id }));
    return this.users.save(Object.assign(user, profile));
  }

  /** The database deletes all that the user wrote. */
  async remove(id: number): Promise<void> {
    await this.users.delete({ id });
  }
}
