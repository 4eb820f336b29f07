"""Wires the optimizer."""

from mendflow_services.service import Service


async def serve(service: Service) -> None:
    await service.run()
