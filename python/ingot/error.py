class Error(RuntimeError):
    """Every failure. The message names the cause and, where there is one, the remedy.

    `code` says which kind it is: bad_argument, bad_model, bad_engine, bad_shape, bad_type, unsupported, io,
    no_device, device, out_of_memory, cancelled or internal.
    """

    def __init__(self, message: str, code: str = "bad_argument") -> None:
        super().__init__(message)
        self.code = code
