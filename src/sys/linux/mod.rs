//! What Linux and Android do in their own way.
