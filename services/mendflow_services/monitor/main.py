"""Wires the monitor."""

from mendflow_services.monitor.roll_call import RollCall
from mendflow_services.service import Service


async def serve(service: Service) -> None:
    RollCall(service).attach()
    await service.run()
