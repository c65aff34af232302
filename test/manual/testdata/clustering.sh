page
eventually prints 'n2 +alive' gridnode status
