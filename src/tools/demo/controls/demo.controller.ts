import type { AddressInfo } from 'node:net';
import { Controller, Delete, Get, HttpCode, Post, Put } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { ApiExcludeController } from '@nestjs/swagger';
import { RequiresKey } from '../../../service/auth/requires-key.js';
import { DemoControls, type DemoState } from './demo-controls.js';

/** PUT switches something on and DELETE switches it off. Every route answers with the state. */
@ApiExcludeController()
@RequiresKey('admin')
@Controller('demo')
export class DemoController {
  constructor(
    private readonly controls: DemoControls,
    private readonly host: HttpAdapterHost,
  ) {}

  @Get()
  state(): DemoState {
    return this.controls.state;
  }

  @Put('traffic')
  startTraffic(): DemoState {
    this.controls.traffic.start(this.ownUrl());
    return this.state();
  }

  @Delete('traffic')
  stopTraffic(): DemoState {
    this.controls.traffic.stop();
    return this.state();
  }

  @Put('scan')
  startScan(): DemoState {
    this.controls.scan.start(this.ownUrl());
    return this.state();
  }

  @Delete('scan')
  stopScan(): DemoState {
    this.controls.scan.stop();
    return this.state();
  }

  @Put('frozen')
  freeze(): DemoState {
    this.controls.freeze();
    return this.state();
  }

  @Delete('frozen')
  resume(): DemoState {
    this.controls.resume();
    return this.state();
  }

  @Post('flush')
  @HttpCode(200)
  async flush(): Promise<DemoState> {
    await this.controls.flush();
    return this.state();
  }

  /** From the socket, never from a request's `Host`, which would let a caller aim the load. */
  private ownUrl(): string {
    const { address, family, port } = this.host.httpAdapter
      .getHttpServer()
      .address() as AddressInfo;
    return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
  }
}
