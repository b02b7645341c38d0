import { randomInt } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import {
  Controller,
  Delete,
  type DynamicModule,
  Get,
  HttpCode,
  HttpStatus,
  Inject,
  Module,
  NotFoundException,
  type OnModuleDestroy,
  Param,
  Post,
  Put,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { ApiExcludeController } from '@nestjs/swagger';
import { withDeadline } from '../../lib/support/deadline.js';
import { AuthModule } from '../../service/auth/auth.module.js';
import { RequiresKey } from '../../service/auth/requires-key.js';
import { ProblemException } from '../../service/http/problem.js';
import type { ManagedProcess } from '../launcher/managed-process.js';
import type { RedisServer } from '../launcher/redis-server.js';
import { zipf } from '../rig/index.js';
import { Traffic } from './traffic.js';

const READS_PER_SECOND = 600;
const SCANS_PER_SECOND = 200;
const FAR_BEYOND_ANY_ID = 2 ** 40;
/** Less than the dashboard waits for an answer. */
const FLUSH_WAIT_MS = 2000;
const SETTING = Symbol('DemoSetting');

/** The servers are the demo's private ones. Nobody else's is ever frozen or flushed. */
export interface DemoSetting {
  mysql: ManagedProcess;
  redis: RedisServer;
  /** Ids 1 to this are read. */
  products: number;
}

interface Switch {
  readonly isOn: boolean;
  turnOn(): void;
  turnOff(): void;
}

/** Whether each switch is on, by its name. */
type DemoState = Record<string, boolean>;

/** The dashboard's buttons. PUT turns a switch on, and DELETE turns it off. */
@ApiExcludeController()
@RequiresKey('admin')
@Controller('demo')
class DemoController implements OnModuleDestroy {
  private readonly switches: Map<string, Switch>;

  constructor(
    @Inject(SETTING) private readonly setting: DemoSetting,
    private readonly host: HttpAdapterHost,
  ) {
    const popular = zipf({ products: setting.products });
    const missingId = (): string => String(randomInt(FAR_BEYOND_ANY_ID, 2 * FAR_BEYOND_ANY_ID));
    const url = (): string => this.ownUrl();
    this.switches = new Map<string, Switch>([
      ['traffic', new Traffic(url, READS_PER_SECOND, () => popular.next())],
      ['scan', new Traffic(url, SCANS_PER_SECOND, missingId)],
      ['redis-frozen', new Freeze(setting.redis)],
      ['mysql-frozen', new Freeze(setting.mysql)],
    ]);
  }

  @Get()
  state(): DemoState {
    return Object.fromEntries([...this.switches].map(([name, { isOn }]) => [name, isOn]));
  }

  @Put(':name')
  turnOn(@Param('name') name: string): DemoState {
    this.switchNamed(name).turnOn();
    return this.state();
  }

  @Delete(':name')
  turnOff(@Param('name') name: string): DemoState {
    this.switchNamed(name).turnOff();
    return this.state();
  }

  /** On a connection of its own, because the service's gives up on a slow Redis much sooner. */
  @Post('flush')
  @HttpCode(HttpStatus.OK)
  async flush(): Promise<DemoState> {
    if (this.switchNamed('redis-frozen').isOn) {
      const detail = 'Redis is frozen. Resume it, and then flush it.';
      throw new ProblemException(HttpStatus.CONFLICT, 'redis-frozen', detail);
    }
    await withDeadline(this.setting.redis.call('FLUSHALL'), FLUSH_WAIT_MS, 'Redis').catch(() => {
      const detail = 'Redis is slow or away. It has not confirmed the flush, and may still do it.';
      throw new ProblemException(HttpStatus.SERVICE_UNAVAILABLE, 'flush-unconfirmed', detail);
    });
    return this.state();
  }

  onModuleDestroy(): void {
    for (const each of this.switches.values()) each.turnOff();
  }

  private switchNamed(name: string): Switch {
    const found = this.switches.get(name);
    if (!found) throw new NotFoundException('The demo has no such switch.');
    return found;
  }

  /** From the socket, never from a request's `Host`, which would let a caller aim the load. */
  private ownUrl(): string {
    const { address, family, port } = this.host.httpAdapter
      .getHttpServer()
      .address() as AddressInfo;
    return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
  }
}

class Freeze implements Switch {
  isOn = false;

  constructor(private readonly server: ManagedProcess) {}

  turnOn(): void {
    this.server.freeze();
    this.isOn = true;
  }

  turnOff(): void {
    this.server.resume();
    this.isOn = false;
  }
}

/** Only `breakwater demo` imports this. Under `serve` its routes do not exist. */
@Module({ imports: [AuthModule], controllers: [DemoController] })
export class DemoModule {
  static on(setting: DemoSetting): DynamicModule {
    return { module: DemoModule, providers: [{ provide: SETTING, useValue: setting }] };
  }
}
